from scenemem.cli.main import main

main()
