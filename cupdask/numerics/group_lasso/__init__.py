"""Multinomial regression with a group-lasso penalty, solved from sums over blocks of rows."""
