"""Phenotyping: coded visits in, prototypes and risk out."""
