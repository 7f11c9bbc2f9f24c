site_name: gamma-core
site_description: Forecasts, regimes, alarms and maps from self-organising networks with gamma memory
# Links name their files, so the built site also opens straight from disk.
use_directory_urls: false
exclude_docs: "*.py"
watch: [gamma_core, CHANGELOG.md]

nav:
  - Home: index.md
  - Tutorials:
      - Your own signal: your-signal.md
      - Forecasts: forecasts.md
      - Anomalies: anomalies.md
      - Regimes: regimes.md
      - Clusters and maps: topology.md
      - Reproducing the papers: papers.md
      - Sweeps: sweeps.md
      - Your own methods: plugins.md
      - Queues and many machines: hpc.md
  - Reference:
      - Nets: models.md
      - Equations: method.md
      - Measures: measures.md
      - Generators and parts: data.md
      - Files: files.md
      - Config: config.md
      - The report: report.md
      - Snakemake: workflow.md
      - Glossary: glossary.md
  - API:
      - Tasks: api-tasks.md
      - Nets: api-nets.md
      - Sweeps and plugins: api-sweeps.md
      - datasets: api-datasets.md
      - metrics: api-metrics.md
      - plot: api-plot.md
  - Benchmarks:
      - Speed: performance.md
      - Quality: quality.md
      - The gamma paper on 52 systems: chaos.md
  - Project:
      - Architecture and contributing: architecture.md
      - Changelog: changelog.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the theme would fetch its fonts from the network
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey}
    - {media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey}
extra_css: [style.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.snippets: {check_paths: true}
  - pymdownx.superfences
  - tables
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
