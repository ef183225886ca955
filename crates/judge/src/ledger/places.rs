use grabli_history::Mark;
use hashbrown::HashTable;

/// Where the last reading with each mark is. A table of places alone stays in the CPU's cache.
#[derive(Default)]
pub(super) struct Places {
    table: HashTable<u32>,
    marks: Vec<Mark>,
}

impl Places {
    pub(super) fn with_capacity(readings: usize) -> Self {
        Self { table: HashTable::with_capacity(readings), marks: Vec::with_capacity(readings) }
    }

    pub(super) fn get(&self, mark: Mark) -> Option<usize> {
        self.table.find(mark.0, |at| self.marks[*at as usize] == mark).map(|at| *at as usize)
    }

    pub(super) fn push(&mut self, mark: Mark) {
        let mark_at = |at: &u32| self.marks[*at as usize];
        let entry = self.table.entry(mark.0, |at| mark_at(at) == mark, |at| mark_at(at).0);
        entry.insert(self.marks.len() as u32);
        self.marks.push(mark);
    }
}
