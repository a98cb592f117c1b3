from precompute.cli import main
from precompute.execution.memory import tune_process

if __name__ == "__main__":
    tune_process()
    main()
