-- What is open, worst first?
SELECT incident_id, kind, cause, case_count, worst_change_pct, summary
FROM incidents WHERE is_open ORDER BY priority DESC;

-- How has one case done, night by night?
SELECT run_time, gpu, output_token_throughput, ttft_p99
FROM runs
WHERE status = 'ok' AND excluded IS NULL AND pr IS NULL AND branch = 'main'
QUALIFY case_name = min(case_name) OVER () ORDER BY run_time;

-- What can each family serve with a TTFT p99 of 2 s at most?
WITH newest AS (
    SELECT family, gpu, concurrency, gpu_count,
        median(output_token_throughput) AS tokens_per_s, median(ttft_p99) AS ttft_p99
    FROM (
        FROM runs JOIN cases USING (case_name, gpu)
        WHERE excluded IS NULL AND pr IS NULL AND branch = 'main'
        QUALIFY commit_sha = arg_max(commit_sha, run_time) OVER (PARTITION BY family, gpu)
    ) WHERE status = 'ok' GROUP BY case_name, family, gpu, concurrency, gpu_count
)
SELECT family, gpu, tokens_per_s, tokens_per_s / gpu_count AS per_gpu, concurrency, ttft_p99
FROM newest WHERE ttft_p99 <= 2000
QUALIFY row_number() OVER (PARTITION BY family, gpu ORDER BY tokens_per_s DESC) = 1 ORDER BY ALL;

-- Is the newest release faster than the one before, by model and GPU?
WITH ok AS (
    FROM runs WHERE status = 'ok' AND excluded IS NULL AND pr IS NULL AND output_token_throughput > 0
), newest AS (
    SELECT commit_sha, row_number() OVER (ORDER BY min(run_time) DESC) AS age FROM ok GROUP BY 1
), sides AS (
    -- For two of your own, filter on commit_sha = 'v1.2.0' and commit_sha = 'v1.3.0'.
    SELECT case_name, gpu, median(output_token_throughput) FILTER (age = 2) AS base,
        median(output_token_throughput) FILTER (age = 1) AS head
    FROM ok JOIN newest USING (commit_sha) GROUP BY ALL
)
SELECT model, gpu, round(100 * (geomean(head / base) - 1), 1) AS change_pct, count(*) AS cases
FROM sides JOIN cases USING (case_name, gpu) WHERE head / base IS NOT NULL
GROUP BY ALL ORDER BY change_pct;

-- Which cases are furthest below their best?
SELECT case_name, gpu,
    round(100 * (arg_max(output_token_throughput, run_time) / max(output_token_throughput) - 1), 1) AS below_best_pct
FROM runs WHERE status = 'ok' AND excluded IS NULL AND pr IS NULL AND branch = 'main'
GROUP BY ALL ORDER BY below_best_pct LIMIT 20;

-- How do the GPU types compare on each case today?
SELECT case_name, gpu, arg_max(output_token_throughput, run_time) AS throughput
FROM runs WHERE status = 'ok' AND excluded IS NULL AND pr IS NULL AND branch = 'main'
GROUP BY case_name, gpu QUALIFY count(*) OVER (PARTITION BY case_name) > 1 ORDER BY 1, 2;

-- Which commits moved the most cases?
SELECT commit_sha, subject, direction, count(DISTINCT (case_name, gpu)) AS cases
FROM changes LEFT JOIN commits USING (commit_sha) WHERE state = 'confirmed'
GROUP BY ALL ORDER BY cases DESC LIMIT 20;

-- Which cases fail most often?
SELECT case_name, gpu, round(100 * avg((status <> 'ok')::INT), 1) AS failed_pct, count(*) AS runs
FROM runs WHERE excluded IS NULL GROUP BY ALL HAVING failed_pct > 0 ORDER BY failed_pct DESC;

-- Which crashes keep coming back?
SELECT signature, count(*) AS runs, count(DISTINCT case_name) AS cases
FROM events WHERE kind IN ('crash', 'oom', 'hang', 'bad_arguments')
GROUP BY ALL ORDER BY runs DESC;

-- Which kernels compile in the middle of a benchmark?
SELECT signature AS kernel, round(sum(seconds)) AS seconds, count(DISTINCT run_id) AS runs
FROM events WHERE kind = 'jit_stall' GROUP BY ALL ORDER BY seconds DESC;

-- Which variables have had more than one value, or come and gone?
SELECT case_name, key, list(DISTINCT value) AS settings, min(run_time) AS first, max(run_time) AS last
FROM run_config JOIN runs r USING (run_id) WHERE key LIKE 'env.%'
GROUP BY case_name, key
HAVING count(DISTINCT value) > 1 OR count(*) < (SELECT count(*) FROM runs WHERE case_name = r.case_name);

-- Which series are too noisy to show a 10 % drop in one night?
SELECT case_name, gpu, metric, noise_pct, smallest_drop_pct, two_level
FROM series WHERE opens_incidents AND smallest_drop_pct > 10 ORDER BY noise_pct DESC;
