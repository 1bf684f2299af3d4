from iterant.cli import main

main()
