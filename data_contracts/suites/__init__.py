"""Great Expectations suites: `rows.json` for accepted rows, `health.json` for measures of the whole log."""
