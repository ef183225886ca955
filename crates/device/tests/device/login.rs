use crate::bench::{Bench, config};

pub(crate) fn grant(bench: &mut Bench<'_>, body: &str) {
    let request = bench.next();
    assert!(request.starts_with("POST /v1/login ") && !request.contains("Bearer"), "{request}");
    let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    reply.bytes().for_each(|byte| bench.send([byte]));
}

/// Runs up to the 401 that the second reading meets.
fn expired(defect: &str) -> Bench<'static> {
    let mut bench = Bench::new(&format!("auth=login {defect}"));
    grant(&mut bench, r#"{"token":"old","expires_in":86400}"#);
    assert!(bench.answer(201).contains("Authorization: Bearer old\r\n"));
    assert!(bench.answer(401).contains("d7-2\r\n"));
    bench
}

#[test]
fn the_login_shows_the_id_and_the_secret() {
    let secret = std::array::from_fn(|index| index as u8);
    let request = Bench::with(config("auth=login", "d7", "").with_secret(secret)).next();
    assert!(request.ends_with(r#"{"device":"d7","secret":"000102030405060708090a0b0c0d0e0f"}"#));
}

#[test]
fn a_401_brings_a_new_token_and_the_same_reading_at_once() {
    let mut bench = expired("");
    grant(&mut bench, r#"{"token":"new"}"#);
    assert!(bench.next().contains("Bearer new\r\nIdempotency-Key: d7-2\r\n"));
    assert_eq!(bench.now, 60_000);
}

#[test]
fn repeated_401s_back_off() {
    let mut bench = expired("defect=no-jitter");
    for _ in 0..5 {
        grant(&mut bench, r#"{"token":"new"}"#);
        assert!(bench.answer(401).contains("d7-2\r\n"));
    }
    assert_eq!(bench.now, 60_000 + 15_000);
}

#[test]
fn each_token_defect_does_what_it_says() {
    let mut bench = expired("defect=no-token-refresh");
    assert!((0..5).all(|_| bench.answer(401).contains("Bearer old\r\n")));

    let mut bench = expired("defect=drops-on-401");
    grant(&mut bench, r#"{"token":"new"}"#);
    assert!(bench.next().contains("Bearer new\r\nIdempotency-Key: d7-3\r\n"));

    let config = config("auth=login defect=compiled-token", "d7", "");
    let mut bench = Bench::with(config.with_compiled_token("baked").unwrap());
    assert!((0..5).all(|_| bench.answer(401).contains("Bearer baked\r\n")));
}

#[test]
fn the_token_is_found_among_lookalikes() {
    let token = "x".repeat(398);
    let mut bench = Bench::new("auth=login");
    let decoys = r#""a":"token","b":{"token":"no"},"c":"\"token\":\"no""#;
    grant(&mut bench, &format!("{{{decoys},\n \"token\" : \"{token}\\/y\"}}"));
    assert!(bench.next().contains(&format!("Bearer {token}/y\r\n")));
}

#[test]
fn a_failed_login_is_repeated_and_loses_nothing() {
    let mut bench = Bench::new("auth=login interval=1h");
    let too_long = format!(r#"{{"token":"{}"}}"#, "x".repeat(401));
    for body in ["{}", r#"{"token":null,"a":"b"}"#, "{\"token\":\"a\r\nX: y\"}", &too_long] {
        grant(&mut bench, body);
    }
    bench.answer(403);
    grant(&mut bench, r#"{"token":"good"}"#);
    assert!(bench.next().contains("Bearer good\r\nIdempotency-Key: d7-1\r\n"));
}
