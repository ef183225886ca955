use grabli_device::{Device, Event, Instant, Note};
use proptest::prelude::*;

use crate::bench::{Bench, CREATED, config, seeded};

/// The stated length, and the body.
fn first_body(options: &str, name: &str) -> (usize, Vec<u8>) {
    let request = Bench::with(config(options, "d7", name)).next_bytes();
    let end = request.windows(4).position(|bytes| bytes == b"\r\n\r\n").unwrap();
    let (_, length) = str::from_utf8(&request[..end]).unwrap().split_once("Length: ").unwrap();
    (length.parse().unwrap(), request[end + 4..].to_vec())
}

#[test]
fn the_body_is_exact() {
    let (_, body) = first_body("temp=-1234 uptime=86400", r#"stm32 "цех-1""#);
    assert_eq!(body, r#"{"device":"stm32 \"цех-1\"","temp":-12.34,"uptime":86400}"#.as_bytes());
}

#[test]
fn awkward_temperatures_keep_their_sign_and_digits() {
    for (temp, text) in [(-50, "-0.50"), (0, "0.00"), (105, "1.05"), (i32::MIN, "-21474836.48")] {
        let request = Bench::new(&format!("temp={temp}")).next();
        assert!(request.contains(&format!(r#""temp":{text},"#)), "{request}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_name_arrives_as_its_longest_prefix_that_fits(name in r#"[\x00-\x7f"\\ц€🙂]{0,70}"#) {
        let (length, body) = first_body("", &name);
        prop_assert_eq!(length, body.len());
        let json: serde_json::Value = serde_json::from_slice(&body).unwrap();
        let fits = (0..=64).rev().find_map(|end| name.get(..end));
        prop_assert_eq!(json["device"].as_str(), fits);
    }
}

#[test]
fn each_encoding_defect_breaks_the_body_in_its_own_way() {
    let (_, body) = first_body("defect=no-escaping", r#"a"b"#);
    assert!(body.starts_with(br#"{"device":"a"b","#));

    let (length, body) = first_body("defect=counts-letters", "цех");
    assert_eq!(length + 3, body.len());

    let (length, body) = first_body("defect=cuts-mid-letter", &format!("a{}", "ц".repeat(40)));
    assert_eq!(length, body.len());
    assert!(String::from_utf8(body).is_err());
}

#[test]
fn readings_keep_their_grid_through_an_outage() {
    let mut bench = Bench::new("interval=7s uptime=100");
    bench.next();
    for number in 2..50 {
        let line = format!("reading {number} uptime={}", 93 + number * 7);
        while !bench.said(&line) {
            bench.step();
        }
        assert_eq!(bench.now, (number - 1) * 7_000);
    }
}

#[test]
fn a_late_shell_gets_every_reading_that_it_missed() {
    let mut device = Device::<2>::new(config("", "d7", ""), Instant::ZERO);
    let uptimes: Vec<_> = std::iter::from_fn(|| device.poll(Instant::from_millis(400_000)))
        .filter_map(|event| match event {
            Event::Note(Note::Reading { uptime, .. }) => Some(uptime),
            _ => None,
        })
        .collect();
    assert_eq!(uptimes, [0, 60, 120, 180, 240, 300, 360]);
}

#[test]
fn a_full_queue_drops_its_oldest_and_a_late_answer_removes_no_other() {
    let mut bench = Bench::new("interval=1s");
    bench.next();
    while !bench.said("dropped 1: the queue is full") {
        bench.step();
    }
    assert!(bench.said("reading 9 uptime=8"));
    bench.send(CREATED);
    for number in 2..=9 {
        let request = bench.answer(201);
        assert!(request.contains(&format!("Key: d7-{number}\r\n")), "{request}");
        assert!(request.ends_with(&format!(r#""uptime":{}}}"#, number - 1)), "{request}");
    }
}

#[test]
fn a_device_with_a_short_queue_stays_small() {
    assert!(size_of::<Device<'_, 8>>() <= 2_048, "{}", size_of::<Device<'_, 8>>());
}
