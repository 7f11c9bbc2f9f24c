from gamma_core.cli import main

main()
