from precompute.execution.memory import tune_process
from precompute.opponent.cli import main

if __name__ == "__main__":
    tune_process()
    main()
