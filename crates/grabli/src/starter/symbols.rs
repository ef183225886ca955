//! Guesses from their names which of an image's variables a profile should fill in.

use object::{Object, ObjectSection, ObjectSymbol, SymbolKind};
use regex::Regex;

/// `grabli-0001` and its NUL.
const ROOM_FOR_ID: usize = 12;

#[derive(Default)]
pub(super) struct Found {
    /// Each symbol with the variable that it seems to want.
    pub values: Vec<(String, &'static str)>,
    pub retained: Option<String>,
}

struct Variable<'a> {
    name: &'a str,
    size: usize,
    section: &'a str,
    /// Whether the image gives it a value. Start-up code would wipe any other that was patched.
    is_in_file: bool,
}

pub(super) fn find(image: &[u8], ca_length: usize) -> Found {
    let Ok(elf) = object::File::parse(image) else { return Found::default() };
    let variables = elf.symbols().filter(|it| it.kind() == SymbolKind::Data).filter_map(|symbol| {
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let (name, size) = (symbol.name().ok()?, symbol.size() as usize);
        Some(Variable {
            name,
            size,
            section: section.name().ok()?,
            is_in_file: section.file_range().is_some(),
        })
    });
    // A mangled name changes with each build.
    let variables = Vec::from_iter(
        variables.filter(|it| !it.name.starts_with("_Z") && !it.name.starts_with("_R")),
    );
    let words = |words: &str| {
        Regex::new(&format!("(?i)(?:^|_)(?:{words})$")).expect("the pattern is a constant")
    };

    let kinds = [
        (
            "GRABLI_DEVICE_ID",
            "(?:device|dev|unit|client|chip|node)_?id|serial(?:_?n(?:o|umber))?|uu?id",
            ROOM_FOR_ID,
        ),
        ("GRABLI_DEVICE_NAME", "(?:device|dev|unit|node)_?name", ROOM_FOR_ID),
        ("GRABLI_CA_PEM", "(?:root_?)?ca(?:_?(?:cert|crt))?(?:_?pem)?|root_?cert", ca_length + 1),
        ("GRABLI_ENTROPY", "entropy|seed", 4),
    ];
    let values = kinds.into_iter().filter_map(|(variable, names, room)| {
        let names = words(names);
        let fits = |it: &&Variable<'_>| it.is_in_file && it.size >= room && names.is_match(it.name);
        Some((variables.iter().find(fits)?.name.into(), variable))
    });
    let (names, sections) =
        (words("retained|storage|backup|nvram|eeprom"), words(r".*(?:noinit|retain|backup).*"));
    let survives = |it: &&Variable<'_>| {
        let is_wiped = it.is_in_file || it.section.contains("bss");
        it.size > 0 && !is_wiped && (names.is_match(it.name) || sections.is_match(it.section))
    };
    Found {
        values: values.collect(),
        retained: variables.iter().find(survives).map(|it| it.name.into()),
    }
}
