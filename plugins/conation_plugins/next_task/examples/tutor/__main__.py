from .graph import main

main()
