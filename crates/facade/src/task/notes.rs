//! What is said beside a result: each warning once, and the assumptions together.

use std::collections::BTreeSet;
use std::fmt::Display;

use collsim_base::Assumption;

use super::Task;

impl Task<'_> {
    pub fn note(&self, text: impl Display) {
        let text = text.to_string();
        if self.noted.borrow_mut().insert(text.clone()) {
            self.caller.note(&text);
        }
    }

    pub fn notes(&self, texts: impl IntoIterator<Item = impl Display>) {
        texts.into_iter().for_each(|text| self.note(text));
    }

    pub fn assume(&self, assumptions: impl IntoIterator<Item = Assumption>) {
        self.assumptions.borrow_mut().extend(assumptions);
    }

    pub fn tell_assumptions(&self) {
        let assumptions = self.assumptions.take();
        match self.caller.is_verbose() {
            Some(true) if assumptions.is_empty() => self.note("`--verbose` has no effect where nothing is assumed"),
            Some(false) if !assumptions.is_empty() => {
                let mut listed = BTreeSet::new();
                let gists = Vec::from_iter(assumptions.iter().map(|it| &*it.gist).filter(|gist| listed.insert(*gist)));
                self.note(format!("assuming {} (--verbose says why)", gists.join("; ")));
            }
            _ => self.notes(assumptions.iter().map(|it| &it.sentence)),
        }
    }
}
