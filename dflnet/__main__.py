from dflnet.cli.main import main

main()
