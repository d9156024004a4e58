from ddrs.cli import main

main()
