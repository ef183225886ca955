use std::fmt::Write;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use grabli::Error;
use grabli_judge::Verdict;
use grabli_report::ScenarioResult;
use grabli_scenario::{DeviceKind, Entry, Expected, Scenario, Suite};

use crate::Reference;

/// One run: a scenario, with a defect or a cure, on one shell of the reference device.
#[derive(Clone, Debug)]
pub struct Proof {
    pub suite: Suite,
    pub scenario: Scenario,
    pub variant: String,
    pub expected: Expected,
    pub device: Reference,
}

pub struct Ran {
    pub result: ScenarioResult,
    /// Why it is not what was expected.
    pub problem: Option<String>,
}

pub fn proofs(entries: &[&Entry], only: Option<DeviceKind>) -> Result<Vec<Proof>, Error> {
    let mut proofs = Vec::new();
    for entry in entries {
        let reproduce = entry.scenario.reproduce.clone().unwrap_or_default();
        let fits = |kind: &DeviceKind| {
            [only, reproduce.device].iter().all(|it| it.is_none_or(|it| it == *kind))
        };
        for (variant, expected, how) in reproduce.variants() {
            for kind in [DeviceKind::Host, DeviceKind::Qemu].into_iter().filter(fits) {
                let (scenario, device) =
                    (entry.with(&how.params)?, Reference::new(kind, &how.options));
                proofs.push(Proof {
                    suite: entry.suite,
                    scenario,
                    variant: variant.clone(),
                    expected,
                    device,
                });
            }
        }
    }
    Ok(proofs)
}

impl Proof {
    pub fn name(&self) -> String {
        format!("{}::{}::{}", self.scenario.id, self.variant, self.device.kind)
    }

    /// The verdict must be the expected one, whatever the snapshot says, and then match that too.
    pub fn verify(&self, result: ScenarioResult) -> Ran {
        let expected =
            if self.expected == Expected::Faulty { Verdict::Fail } else { Verdict::Pass };
        let is_expected = result.verdict == expected;
        let problem = match (is_expected, self.matches_snapshot(&result, is_expected)) {
            (false, _) => Some(format!("expected {expected}, got {}", result.verdict)),
            (true, false) => Some("differs from its snapshot".into()),
            (true, true) => None,
        };
        Ran { result, problem }
    }

    /// Both shells share one snapshot, so they must also agree with each other. insta prints the diff.
    fn matches_snapshot(&self, result: &ScenarioResult, may_update: bool) -> bool {
        let mut text = format!("{}: {}\n", result.id, result.title);
        let _ = writeln!(
            text,
            "device: {}\n",
            Some(&*self.device.options).filter(|it| !it.is_empty()).unwrap_or("as it comes")
        );
        let _ = writeln!(text, "{}", result.verdict.to_string().to_uppercase());
        result
            .findings
            .iter()
            .for_each(|finding| _ = writeln!(text, "  {}: {}", finding.check, finding.summary));
        text.push('\n');
        result.facts.iter().for_each(|fact| _ = writeln!(text, "{}", grabli_report::plain(fact)));
        if !may_update && std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode != "no") {
            return false;
        }

        let mut settings = insta::Settings::clone_current();
        settings.set_snapshot_path(
            Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots").join(self.suite.to_string()),
        );
        settings.set_prepend_module_to_snapshot(false);
        settings.set_omit_expression(true);
        let name = format!("{}@{}", self.scenario.id, self.variant);
        panic::catch_unwind(AssertUnwindSafe(|| {
            settings.bind(|| insta::assert_snapshot!(name, text))
        }))
        .is_ok()
    }
}
