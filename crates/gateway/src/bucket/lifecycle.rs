//! A bucket's rules of expiry.

use std::num::NonZeroU16;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::PREFIX;

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct Lifecycle {
    rule: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Rule {
    status: String,
    /// The older place for it.
    prefix: String,
    filter: Filter,
    expiration: Expiration,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Filter {
    prefix: String,
    and: Option<IgnoredAny>,
    tag: Option<IgnoredAny>,
    object_size_greater_than: Option<IgnoredAny>,
    object_size_less_than: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
struct Expiration {
    days: Option<u32>,
}

impl Lifecycle {
    /// As XML.
    pub(super) fn expiring_bodies(days: NonZeroU16) -> String {
        format!(
            "<LifecycleConfiguration><Rule><ID>grabli</ID><Filter><Prefix>{PREFIX}</Prefix>\
             </Filter><Status>Enabled</Status><Expiration><Days>{days}</Days></Expiration></Rule>\
             </LifecycleConfiguration>"
        )
    }

    pub(super) fn has_rules(&self) -> bool {
        !self.rule.is_empty()
    }

    /// By the rules that hold for all that begins with `key`, whatever its tags and size.
    pub(super) fn expiry_days(&self, key: &str) -> Option<u32> {
        let holds = |Rule { status, prefix, filter: it, .. }: &&Rule| {
            let narrowed = [it.and, it.tag, it.object_size_greater_than, it.object_size_less_than];
            status == "Enabled"
                && [prefix, &it.prefix].iter().all(|prefix| key.starts_with(*prefix))
                && narrowed.iter().all(Option::is_none)
        };
        self.rule.iter().filter(holds).filter_map(|rule| rule.expiration.days).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rule_that_is_on_and_covers_every_body_is_an_expiry() {
        let days = |status: &str, scope: &str| {
            let xml = format!(
                "<LifecycleConfiguration><Rule><ID>a</ID>{scope}<Status>{status}</Status>\
                 <Expiration><Days>3</Days></Expiration></Rule></LifecycleConfiguration>"
            );
            quick_xml::de::from_str::<Lifecycle>(&xml).unwrap().expiry_days(PREFIX)
        };
        assert_eq!(days("Enabled", "<Filter/>"), Some(3));
        assert_eq!(days("Enabled", "<Filter><Prefix>bod</Prefix></Filter>"), Some(3));
        assert_eq!(days("Disabled", "<Filter/>"), None);
        assert_eq!(days("Enabled", "<Prefix>logs/</Prefix>"), None);
        assert_eq!(days("Enabled", "<Filter><Prefix>bodies/a</Prefix></Filter>"), None);
        assert_eq!(
            days("Enabled", "<Filter><Tag><Key>a</Key><Value>b</Value></Tag></Filter>"),
            None
        );
    }
}
