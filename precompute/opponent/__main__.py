from precompute.opponent.cli import main
from precompute.process import tune_process

if __name__ == "__main__":
    tune_process()
    main()
