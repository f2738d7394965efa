"""Follows rigs, runs each one's models, and hands the answers on."""
