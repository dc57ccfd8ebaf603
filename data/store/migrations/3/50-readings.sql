-- Two kinds of clue are readings now.
UPDATE stored.finding SET evidence = evidence
    .replace('"type":"Acceptance"', '"type":"ReadingMoved"')
    .regexp_replace('"type":"PrefixCache","percent_before":([^,]+),"percent_after"',
        '"type":"ReadingMoved","metric":"prefix_cache","before":\1,"after"');

-- Format 2 stored the facts that were not stated, and the default metrics as if they had been.
UPDATE stored.setting SET content = json_merge_patch('{}', content) WHERE section = 'facts';
UPDATE stored.setting
SET content = content.replace('["output_token_throughput","ttft_p99","tpot_median"]', '[]')
WHERE section = 'detection';
UPDATE stored.setting SET content = content.regexp_replace('("fatal":(true|false))}', '\1,"describes":null}', 'g')
WHERE section = 'log_rules';

-- Derived: a series' place among those of its lane that open incidents.
ALTER TABLE stored.series ADD COLUMN precedence INTEGER;

-- State: the commits of a library between two of its versions, newest first, as a clone showed them.
CREATE TABLE stored.component_commit (
    component VARCHAR, old_version VARCHAR, new_version VARCHAR, position INTEGER,
    sha VARCHAR, subject VARCHAR, author VARCHAR, url VARCHAR
);
ALTER TABLE stored.suspect ADD COLUMN component VARCHAR;
