"""The stored result: a folder of Parquet tables and a manifest. No torch."""
