"""The containers that rows come in: text, delimited text, JSON, Parquet and workbooks."""
