use grabli_judge::Case;

/// A run, reduced to what a page can draw.
#[derive(Clone, Debug)]
pub struct Timeline {}

impl Timeline {
    pub fn of(_case: &Case<'_>) -> Self {
        Self {}
    }
}
