"""Lathe: a workbench for people who write GPU kernels."""
