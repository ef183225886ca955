use std::fmt;

/// A mistake in a file or an argument.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    message: String,
    place: Option<Place>,
    help: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    file: String,
    /// From 1.
    line: usize,
    column: usize,
    text: String,
}

impl InputError {
    pub fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Details { message: message.into(), place: None, help: None }))
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    /// Helps with the nearest of `known`, or else with all of them.
    pub fn suggesting<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<_> = known.into_iter().collect();
        let quoted = |names: &[&str]| Vec::from_iter(names.iter().map(|name| format!("`{name}`")));
        match &near(given, known.iter().copied())[..] {
            [] if known.is_empty() => self,
            [] => self.help(format!("it can be {}", quoted(&known).join(", "))),
            near => self.help(format!("did you mean {}?", quoted(near).join(" or "))),
        }
    }

    pub(crate) fn at(mut self, file: &str, text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        self.0.place = Some(Place {
            file: file.into(),
            line: before.matches('\n').count() + 1,
            column: before[start..].chars().count() + 1,
            text: text[start..].lines().next().unwrap_or_default().into(),
        });
        self
    }
}

/// Up to three of `known` that `given` may have been meant as, the likeliest first.
pub fn near<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let given = given.to_lowercase();
    let score =
        |name: &str| match given.len() > 2 && (name.contains(&given) || given.contains(name)) {
            true => 0.9f64.max(strsim::jaro(&given, name)),
            false => strsim::jaro(&given, name),
        };
    let mut scored: Vec<_> = known.into_iter().map(|name| (score(name), name)).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let bar = scored.first().map_or(1.0, |(best, _)| (best - 0.08).max(0.75));
    scored
        .into_iter()
        .take_while(|(score, _)| *score >= bar)
        .take(3)
        .map(|(_, name)| name)
        .collect()
}

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plain = |text: &str| text.replace(char::is_control, " ");
        let Details { message, place, help } = &*self.0;
        write!(f, "{}", plain(message))?;
        if let Some(Place { file, line, column, text }) = place {
            let skipped = column.saturating_sub(80);
            let shown: String = plain(text).chars().skip(skipped).take(120).collect();
            write!(f, "\n  --> {}:{line}:{column}", plain(file))?;
            write!(f, "\n{line:4} | {shown}\n     | {:>1$}", "^", column - skipped)?;
        }
        help.iter().try_for_each(|help| write!(f, "\n  help: {}", plain(help)))
    }
}

impl std::error::Error for InputError {}
