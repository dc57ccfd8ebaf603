-- The group of sibling lanes that a series was analysed in.
ALTER TABLE stored.series ADD COLUMN siblings VARCHAR;
