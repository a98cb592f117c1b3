"""Starts the explorer: python app.py --help"""

from explorer.cli import main

if __name__ == "__main__":
    main()
