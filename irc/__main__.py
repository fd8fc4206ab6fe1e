from irc.cli import main

main()
