"""Ordered target statistics for columns of many levels.

- `encoder` chooses the columns, and how trees see each one.
- `copies` finds the rows that must not see each other's targets.
- `ordered_statistics` computes the statistics, and `effects` tests whether they tell anything.
- `encoded_table` appends them to the training table, and turns their splits into the model's.
- `earlier_levels` handles the levels of the earlier model in a warm start.
"""
