-- Derived: why a lane's runs do not show that it is well, and whether it needed a second try.
ALTER TABLE stored.lane ADD COLUMN doubt VARCHAR;
ALTER TABLE stored.lane ADD COLUMN was_retried BOOLEAN DEFAULT false;

-- Derived: where a lane and its series began.
ALTER TABLE stored.lane ADD COLUMN first_commit VARCHAR;
ALTER TABLE stored.lane ADD COLUMN first_run TIMESTAMP;
ALTER TABLE stored.series ADD COLUMN first_level DOUBLE;

-- Whether the finding was only suspected when it was marked.
ALTER TABLE stored.triage ADD COLUMN was_suspected BOOLEAN;
UPDATE stored.triage t SET was_suspected = t.until <= f.since
FROM stored.finding f WHERE list_contains(f.keys, finding_key) AND f.kind = 'regression';

-- NULL is every branch.
ALTER TABLE stored.retirement ADD COLUMN branch VARCHAR;
ALTER TABLE stored.retired_case ADD COLUMN branch VARCHAR;

-- The keys of the failures that were open in the incident when a recipient was told of it.
ALTER TABLE stored.told ADD COLUMN failures VARCHAR[];

-- A branch is named without git's prefix.
UPDATE stored.every_run SET branch = branch[12:] WHERE starts_with(branch, 'refs/heads/');
UPDATE stored.finding SET branch = branch[12:] WHERE starts_with(branch, 'refs/heads/');
UPDATE stored.reached SET branch = branch[12:] WHERE starts_with(branch, 'refs/heads/');
