-- Tables over the files of `governor export --format parquet --output team --label user=NAME`, and seven questions.
-- They read the files in place. On a server the path is under `user_files`; for a bucket, use the `S3` engine.

CREATE TABLE sessions (
    journal String, session String, host String, project Nullable(String), user String, day Date,
    parent Nullable(String), is_sub_agent Bool, governed Bool, imported Bool,
    started DateTime64(3, 'UTC'), updated DateTime64(3, 'UTC'), model Nullable(String), branch Nullable(String), policy String,
    events Int64, head String, prompts Int64, requests Int64, input_tokens Int64, output_tokens Int64, cache_read_tokens Int64, cache_write_tokens Int64,
    cache_write_1h_tokens Int64, usd Nullable(Float64), unpriced_requests Int64,
    policy_group Nullable(String), estimated_saving_usd Nullable(Float64), recalls Nullable(Int64)
) ENGINE = File(Parquet, 'team/sessions/*/*.parquet');

CREATE TABLE requests (
    journal String, session String, host String, project Nullable(String), user String, day Date,
    seq Nullable(Int64), at DateTime64(3, 'UTC'), prompt Nullable(Int64), trouble Nullable(String), branch Nullable(String),
    kind String, requests Int64, model Nullable(String),
    response_id Nullable(String), fast Bool, input_tokens Int64, output_tokens Int64, cache_read_tokens Int64,
    cache_write_tokens Int64, cache_write_1h_tokens Int64, usd Nullable(Float64)
) ENGINE = File(Parquet, 'team/requests/*/*.parquet');

CREATE TABLE results (
    journal String, session String, host String, project Nullable(String), user String, day Date,
    seq Int64, at DateTime64(3, 'UTC'), prompt Nullable(Int64), trouble Nullable(String),
    tool String, is_error Bool, bytes Int64, shown_bytes Int64,
    rule Nullable(String), reason Nullable(String)
) ENGINE = File(Parquet, 'team/results/*/*.parquet');

CREATE TABLE decisions (
    journal String, session String, host String, project Nullable(String), user String, day Date,
    seq Int64, at DateTime64(3, 'UTC'), kind String, rule Nullable(String), reason Nullable(String), applied Bool,
    items Nullable(Int64), bytes_before Nullable(Int64), bytes_after Nullable(Int64), tokens_freed Nullable(Int64),
    expected_cost Nullable(Int64), expected_gain Nullable(Int64)
) ENGINE = File(Parquet, 'team/decisions/*/*.parquet');

-- Who spends what, week by week?
SELECT toMonday(day) AS week, user, round(sum(usd), 2) AS dollars, countIf(usd IS NULL AND output_tokens > 0) AS unpriced
FROM requests GROUP BY week, user ORDER BY week, dollars DESC;

-- Which sessions cost most?
SELECT user, project, session, requests, round(usd, 2) AS dollars
FROM sessions ORDER BY usd DESC LIMIT 10;

-- In which projects does the cache serve least of the prompt?
SELECT project, round(100 * sum(cache_read_tokens) / sum(input_tokens + cache_read_tokens + cache_write_tokens)) AS cached_percent
FROM requests GROUP BY project ORDER BY cached_percent;

-- Which tools fill the context, and how often do they fail?
SELECT tool, count() AS calls, sum(bytes) AS total_bytes, round(100 * avg(is_error)) AS failed_percent
FROM results GROUP BY tool ORDER BY total_bytes DESC LIMIT 10;

-- What does each rule remove, and what would it remove where the governor is not running?
SELECT rule, applied, count() AS times, sum(bytes_before - bytes_after) AS bytes_removed, sum(tokens_freed) AS condensed_tokens
FROM decisions GROUP BY rule, applied ORDER BY times DESC;

-- What does each kind of trouble cost?
SELECT trouble, count() AS requests_in_trouble, round(sum(usd), 2) AS dollars
FROM requests WHERE trouble IS NOT NULL GROUP BY trouble ORDER BY dollars DESC;

-- Does a governed prompt cost less than one in the holdout? A sub-agent adds to the cost, but its prompts are not the user's.
SELECT policy_group, countIf(NOT is_sub_agent) AS session_count, sumIf(prompts, NOT is_sub_agent) AS user_prompts,
    round(sum(usd) / user_prompts, 4) AS dollars_per_prompt, round(sum(requests) / user_prompts, 2) AS requests_per_prompt
FROM sessions WHERE policy_group IS NOT NULL GROUP BY policy_group ORDER BY policy_group;
