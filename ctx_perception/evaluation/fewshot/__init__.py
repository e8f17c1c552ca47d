"""The few-shot paper's evaluation protocols."""
