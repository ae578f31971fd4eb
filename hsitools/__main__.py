from hsitools.cli import main

main()
