//! A user's own scenario on this store, with messages that are too large for the log.

use grabli_e2e::Project;
use grabli_judge::Verdict;

const DEVICE: &str = r#"
seq=0
while :; do
    seq=$((seq + 1))
    printf '{"seq":%d,"log":"%01000000d"}' "$seq" 0 |
        curl --silent --fail --retry 99 -H Expect: --json @- "$GRABLI_HTTP_URL/logs"
    sleep 300
done
"#;

const SCENARIO: &str = "
title: Large readings
store: pipeline
steps:
  - wait: { stored: 2 }
  - reply: { status: 503, attempts: 1 }
  - recover
expect: [nothing-lost]
";

#[test]
fn a_devices_large_readings_become_rows_by_way_of_the_bucket() {
    let project = Project::default();
    project.write("device.sh", DEVICE);
    project.write("large.yaml", SCENARIO);
    let said = project.check(&["--scenario", "large.yaml", "--", "sh", "device.sh"]);
    assert_eq!(said.verdict("large"), Verdict::Pass, "{}", said.stdout);
    assert!(said.scenario("large").facts.iter().any(|it| it.contains("read back from Kafka")));
}
