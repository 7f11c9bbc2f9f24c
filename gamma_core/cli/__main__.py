from gamma_core.cli.app import main

main()
