use crate::bench::{Bench, config};

/// The waits, in milliseconds, after each of `count` failures in a row.
fn waits(options: &str, id: &str, count: usize) -> Vec<u64> {
    let mut bench = Bench::with(config(options, id, ""));
    bench.next();
    let wait = |_| {
        let failed = bench.now;
        bench.hang_up();
        bench.next();
        bench.now - failed
    };
    (0..count).map(wait).collect()
}

#[test]
fn the_ceiling_doubles_up_to_five_minutes() {
    let ceilings = waits("defect=no-jitter", "d7", 70);
    let seconds = [1, 2, 4, 8, 16, 32, 64, 128, 256, 300];
    assert_eq!(ceilings[..10], seconds.map(|seconds| seconds * 1_000));
    assert_eq!(ceilings[69], 300_000);
    assert!(waits("", "d7", 70).iter().zip(ceilings).all(|(&wait, ceiling)| wait < ceiling));
}

#[test]
fn a_fleet_spreads_its_fifth_retry_evenly_over_16_seconds() {
    let mut histogram = [0; 160];
    for serial in 0..10_000 {
        histogram[waits("", &format!("unit-{serial}"), 5)[4] as usize / 100] += 1;
    }
    // The mean is 62.5 and the standard deviation 7.9.
    assert!(histogram.iter().all(|count| (35..=95).contains(count)), "{histogram:?}");
}

#[test]
fn jitter_depends_on_the_id_alone_unless_the_seed_is_shared() {
    assert_eq!(waits("", "a", 8), waits("interval=1s", "a", 8));
    assert_ne!(waits("", "a", 8), waits("", "b", 8));
    assert_eq!(waits("defect=shared-seed", "a", 8), waits("defect=shared-seed", "b", 8));
}

#[test]
fn no_backoff_always_waits_two_seconds() {
    assert_eq!(waits("defect=no-backoff", "d7", 20), [2_000; 20]);
}

#[test]
fn a_success_resets_the_backoff() {
    let mut bench = Bench::new("defect=no-jitter");
    for status in [500, 500, 500, 201, 500, 201] {
        bench.answer(status);
    }
    assert_eq!(bench.now, 61_000);
}

#[test]
fn only_the_defect_gives_up_after_ten_attempts() {
    for (options, expected) in [("", 30), ("defect=gives-up-after-retries", 10)] {
        let mut bench = Bench::new(&format!("interval=1h {options}"));
        let attempts = (0..30).filter(|_| bench.answer(502).contains("d7-1\r\n")).count();
        assert_eq!(attempts, expected);
    }
}
