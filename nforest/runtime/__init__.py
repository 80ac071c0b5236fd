"""Frozen models on numpy alone. This code defines what every faster backend must compute.

Imports here are relative and reach nothing but numpy, because an exported module is a copy of
this folder.
"""
