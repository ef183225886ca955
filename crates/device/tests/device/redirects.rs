use crate::bench::Bench;
use crate::login::grant;

fn redirect(bench: &mut Bench<'_>, status: u16, location: &str) {
    bench.send(format!("HTTP/1.1 {status} \r\nLocation: {location}\r\nContent-Length: 0\r\n\r\n"));
}

/// A device that has logged in, and the request that it has just sent.
fn sending(options: &str) -> (Bench<'static>, String) {
    let mut bench = Bench::new(&format!("auth=login {options}"));
    grant(&mut bench, r#"{"token":"secret"}"#);
    let request = bench.next();
    (bench, request)
}

#[test]
fn a_redirect_is_followed_for_one_request_with_its_body_and_no_token() {
    for status in [301, 302, 307, 308] {
        let (mut bench, request) = sending("redirects=follow keep-alive=yes");
        redirect(&mut bench, status, "http://Other.test:8080/In?a=B#c");
        let expected = request
            .replace("/v1/readings", "/In?a=B")
            .replace("api.test", "Other.test:8080")
            .replace("Authorization: Bearer secret\r\n", "");
        assert_eq!(bench.answer(201), expected);
        assert_eq!((bench.now, &bench.redirected_to), (0, &Some(("Other.test".into(), 8080))));
        assert!(
            bench
                .next()
                .contains("api.test\r\nAuthorization: Bearer secret\r\nIdempotency-Key: d7-2")
        );
        assert_eq!(bench.redirected_to, None);
    }
}

#[test]
fn the_token_stays_with_its_origin_unless_the_defect_is_on() {
    for (options, location, has_token) in [
        ("", "/v2", true),
        ("", "http://API.test:80/v2", true),
        ("", "http://api.test:81/v2", false),
        ("defect=redirects-with-token", "http://other.test/v2", true),
    ] {
        let (mut bench, _) = sending(&format!("redirects=follow {options}"));
        redirect(&mut bench, 307, location);
        let request = bench.next();
        assert!(request.starts_with("POST /v2 "), "{request}");
        assert_eq!(request.contains("Bearer"), has_token, "{location}");
    }
}

#[test]
fn a_redirect_that_is_not_followed_keeps_the_reading() {
    let too_long = format!("http://other.test/{}", "a".repeat(200));
    for (options, location) in [
        ("", "http://other.test/"),
        ("redirects=follow tls=yes", "http://other.test/"),
        ("redirects=follow", "http://api.test@other.test/"),
        ("redirects=follow", "//other.test/"),
        ("redirects=follow", "/a b"),
        ("redirects=follow", ""),
        ("redirects=follow", &too_long),
    ] {
        let (mut bench, request) = sending(options);
        redirect(&mut bench, 301, location);
        assert!(bench.said("retrying: status 301"), "{location}");
        assert_eq!(bench.next(), request);
    }
}

#[test]
fn a_failure_elsewhere_leads_back_to_the_usual_server() {
    for status in [307, 401, 503] {
        let (mut bench, request) = sending("redirects=follow");
        redirect(&mut bench, 307, "http://other.test/");
        bench.next();
        redirect(&mut bench, status, "http://other.test/");
        assert_eq!((bench.next(), bench.now > 0), (request, true));
    }
}

#[test]
fn the_login_secret_never_follows_a_redirect() {
    let mut bench = Bench::new("auth=login redirects=follow");
    let login = bench.next();
    redirect(&mut bench, 307, "http://other.test/v1/login");
    assert_eq!((bench.next(), bench.redirected_to), (login, None));
}
