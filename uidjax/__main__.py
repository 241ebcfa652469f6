from uidjax.cli import main

main()
