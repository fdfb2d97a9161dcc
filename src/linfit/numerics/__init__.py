"""Dense linear algebra, twofold arithmetic and compiled loops, which know nothing of regression."""
