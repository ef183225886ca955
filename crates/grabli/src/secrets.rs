//! Credentials in a program's arguments.

use std::path::Path;
use std::sync::LazyLock;

use grabli_judge::Redactor;
use regex::{Captures, Regex};

const MARK: &str = "[redacted]";
/// Joins the words, so that one pattern serves an argument list and a shell script alike. No
/// argument can hold it.
const BETWEEN: char = '\0';
const NAME: &str = r"(?i:[\w-]*(?:token|secret|pass(?:word|wd|phrase)?|pwd?|key|psk|authorization|credentials?|cookie))";

/// In each, the groups stay, and the rest of the match is the secret.
static PLACES: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    let value = r#"(?:"[^"\x00]*"|'[^'\x00]*'|[^\s\x00]+)"#;
    let option = format!(r"(?:^|[\s\x00])(?:--?{NAME}|-P|--auth)");
    [
        format!(r"({option}\x00)[^\x00-][^\x00]*"),
        format!(r"({option}[ \t]+){value}"),
        format!(r"((?:^|\x00){NAME}(?:=|: ?))[^\x00]+"),
        format!(r#"(\b{NAME}["']?(?:=|: ?)(?:Bearer |Basic )?){value}"#),
        r"((?:^|[\s\x00])(?:-u|--user)[\s\x00=][^\s\x00:]*:)[^\s\x00]+".into(),
        r"(://[^/\s\x00:@]*:)[^/\s\x00]+(@)".into(),
    ]
    .map(|pattern| Regex::new(&pattern).expect("the pattern is a constant"))
});

/// The same words, less what is named as a credential, looks like one, or was `seen` to be one.
pub(crate) fn mask(words: &[String], seen: &Redactor) -> Vec<String> {
    let named = PLACES.iter().fold(words.join(&BETWEEN.to_string()), |line, place| {
        place.replace_all(&line, hide).into_owned()
    });
    let mask_one = |(word, given): (&str, &String)| match word {
        _ if Path::new(given).is_file() => given.clone(),
        word if word.split(['=', ':', ' ']).any(looks_random) => MARK.into(),
        word => seen.redact(word).into_owned(),
    };
    named.split(BETWEEN).zip(words).map(mask_one).collect()
}

/// A reference to a variable gives nothing away.
fn hide(found: &Captures<'_>) -> String {
    let value = found[0][found[1].len()..].trim_start_matches(['"', '\'']);
    let is_reference = value
        .strip_prefix('$')
        .is_some_and(|name| name.starts_with(|it: char| it == '{' || it.is_ascii_uppercase()));
    match is_reference {
        true => found[0].into(),
        false => format!("{}{MARK}{}", &found[1], found.get(2).map_or("", |it| it.as_str())),
    }
}

/// Long, with letters and digits in turn.
fn looks_random(word: &str) -> bool {
    let turns = word
        .as_bytes()
        .windows(2)
        .filter(|it| it[0].is_ascii_alphabetic() && it[1].is_ascii_digit());
    word.len() >= 16 && !word.contains(['/', '.']) && turns.count() >= 3
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(line: &str) -> String {
        mask(&shell_words::split(line).unwrap(), &Redactor::default()).join(" ")
    }

    #[test]
    fn a_credential_goes_however_it_is_passed() {
        for line in [
            "dev --password hunter2",
            "dev --password 'my hunter2'",
            "dev '--mqtt-pass=my hunter2'",
            "dev -P hunter2",
            "env API_KEY=hunter2 dev",
            "curl -u me:hunter2",
            "curl -H 'X-Api-Key: hunter2'",
            "dev mqtt://me:hunter2@broker",
            "dev 'http://host/in?token=hunter2'",
            "sh -c 'dev --token \"my hunter2\" -v'",
            "sh -c 'curl -H \"Authorization: Bearer hunter2\"'",
            r#"dev '{"secret":"hunter2"}'"#,
            "dev a9f3hunter2c7d1e5b8",
        ] {
            assert!(!masked(line).contains("hunter2"), "{}", masked(line));
        }
    }

    #[test]
    fn ordinary_arguments_stay() {
        for line in [
            "./dev defect=gives-up-on-4xx interval=30s --port 1883",
            "dev --url http://127.0.0.1:8080/v1/readings ${GRABLI_HTTP_URL}",
            "dev auth=login --key ${GRABLI_DEVICE_ID} defect=no-request-key -v",
            "python3 -u device.py",
        ] {
            assert_eq!(masked(line), line);
        }
    }
}
