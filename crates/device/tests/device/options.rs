use std::time::Duration;

use grabli_device::{Config, ConfigError, Defect, Options};

#[test]
fn a_later_word_wins_and_defects_add_up() {
    let words = "interval=2h defect=no-jitter interval=1500ms timeout=2m defect=retries-400";
    let options = Options::parse(words.split(' ')).unwrap();
    assert_eq!(options.interval, Duration::from_millis(1_500));
    assert_eq!(options.timeout, Duration::from_secs(120));
    let on: Vec<_> = Defect::ALL.iter().filter(|&&defect| options.defects.has(defect)).collect();
    assert_eq!(on, [&Defect::Retries400, &Defect::NoJitter]);
}

#[test]
fn a_bad_word_is_named() {
    for word in [
        "intervl=1s",
        "interval=60",
        "interval=0s",
        "interval=99999999999999999h",
        "mqtt-keep-alive=19h",
        "defect=typo",
        "qos=3",
        "padding=262145",
        "mqtt-version=4",
        "tls",
    ] {
        assert!(Options::parse([word]).unwrap_err().to_string().contains(word));
    }
}

#[test]
fn a_configuration_that_cannot_work_is_refused() {
    for (words, id, expected) in [
        ("qos=1", "a/b", ConfigError::Id),
        ("qos=1", "", ConfigError::Id),
        ("commands=subscribe", "a", ConfigError::NeedsMqtt),
        ("transport=mqtt commands=poll", "a", ConfigError::NeedsHttp),
        ("transport=mqtt download=yes", "a", ConfigError::NeedsHttp),
        ("transport=mqtt auth=login", "a", ConfigError::NeedsHttp),
    ] {
        let options = Options::parse(words.split(' ')).unwrap();
        assert_eq!(Config::new(options, id, "", "host").err(), Some(expected));
    }
}
