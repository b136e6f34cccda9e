from cxrflow.cli.main import main

main()
