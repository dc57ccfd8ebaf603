-- A statistically real step or drift in one series, whether or not it opened an incident.
CREATE OR REPLACE VIEW changes AS SELECT
    c.case_name, -- The workload and deployment.
    c.gpu, -- GPU type.
    c.branch, -- Branch.
    c.metric, -- Metric that moved.
    previous_commit_sha, -- Last point at the old level.
    commit_sha, -- First point at the new level, or where a drift begins.
    before_value, -- Median of the old level.
    after_value, -- Median of the new level.
    c.change_pct, -- Signed: 992 to 615.3 is -38.0. NULL for a move from zero.
    direction, -- regression or improvement.
    c.state, -- suspected while only the newest point shows it, then confirmed.
    incident_id, -- Incident that it opened, supports or ended, or NULL.
    run_time, -- When the first point at the new level ran, UTC.
    drift_end_commit, -- For a drift, where it ends. NULL for a step.
    round(100 * noise, 2) AS noise_pct, -- Standard deviation of the series.
    points_before, -- Points at the old level.
    points_after, -- Points at the new level.
    p_value -- Chance that noise alone gives such a difference in this series. Smaller is surer.
FROM stored.change c LEFT JOIN stored.finding f ON finding_key = f.keys[1];

-- One metric of one case on one GPU type on one branch.
CREATE OR REPLACE VIEW series AS SELECT
    case_name, -- The workload and deployment.
    gpu, -- GPU type.
    branch, -- Branch.
    metric, -- Metric.
    opens_incidents, -- False where its changes are only evidence.
    points, -- Number of points.
    round(100 * noise, 2) AS noise_pct, -- Standard deviation of recent points.
    noise > 0.035 AS noisy, -- A 10 % drop could go unseen on its first night.
    two_level, -- Runs land at random on two levels.
    round(100 * (1 - exp(-smallest_jump)), 1) AS smallest_drop_pct -- Least that one night can show.
FROM stored.series;
