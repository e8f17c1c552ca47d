"""Lifecycle, parameters, QoS, diagnostics and the watchdog that all nodes share."""
