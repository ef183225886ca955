const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Seconds since 1 March of year 0, from any of the three forms of RFC 9110, section 5.6.7, in
/// lower case. Only differences between these are of use.
pub(super) fn parse(text: &str) -> Option<u64> {
    let mut words = text.split([' ', '-', ':']).filter(|word| !word.is_empty()).skip(1);
    let (day, month, year, time) = match core::array::from_fn(|_| words.next().unwrap_or("")) {
        // "sun, 06 nov 1994 08:49:37 gmt" and "sunday, 06-nov-94 08:49:37 gmt"
        [day, month, year, hour, minute, second, "gmt"] => {
            (day, month, year, [hour, minute, second])
        }
        // "sun nov  6 08:49:37 1994"
        [month, day, hour, minute, second, year, ""] => (day, month, year, [hour, minute, second]),
        _ => return None,
    };
    let number = |word: &str| word.parse::<u16>().ok().map(u64::from);
    let year = match number(year)? {
        year @ ..70 => year + 2000,
        year @ ..100 => year + 1900,
        year => year,
    };
    // Years start in March here, which puts the leap day last.
    let month = MONTHS.iter().position(|&name| name == month)? as u64;
    let (year, month) = if month < 2 { (year - 1, month + 10) } else { (year, month - 2) };
    let leap_days = year / 4 - year / 100 + year / 400;
    let days = year * 365 + leap_days + (153 * month + 2) / 5 + number(day)?.checked_sub(1)?;
    let [hour, minute, second] = time.map(number);
    Some(((days * 24 + hour?) * 60 + minute?) * 60 + second?)
}
