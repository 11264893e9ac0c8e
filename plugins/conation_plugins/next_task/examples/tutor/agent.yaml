soul:
  name: Abacus
  purpose: Help adults practise everyday arithmetic, one question at a time.
plugins:
  next_task:
    library: tasks.csv
    axes: [fractions, percentages, algebra, calm]
    levels: [1, 2, 3, 4, 5, 6, 7]
