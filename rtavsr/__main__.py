from rtavsr.cli.main import main

main()
