//! One app, its spec, and the defects that can be seeded in it.

use std::{collections::BTreeMap, str::FromStr};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use triyoke_domain::{Spec, job::Format, text::as_typed};

/// Contents by their paths, which are relative and have `/` between folders.
pub type Files = BTreeMap<String, Bytes>;

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub name: String,
    pub half: Half,
    pub spec: Spec,
    pub defects: Vec<Defect>,
    twin: Files,
    seeded: Files,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Half {
    Tune,
    HeldOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    /// With each defect that breaks a criterion.
    Seeded,
    Twin,
}

/// A replacement in one file of the twin, which breaks one criterion or none.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Defect {
    /// None if no criterion names it. It is then seeded only where the criteria are withheld.
    pub criterion: Option<String>,
    pub kind: String,
    pub what: String,
    file: String,
    find: String,
    replace: String,
}

/// Names the file at fault and the remedy.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CaseError(pub String);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Labels {
    half: Half,
    #[serde(default)]
    defect: Vec<Defect>,
}

impl Case {
    /// `folder` holds `spec.md` and `labels.toml`, and `twin` is the clean app.
    pub(super) fn new(name: &str, folder: &Files, mut twin: Files) -> Result<Self, CaseError> {
        let at = |file: &str, problem: String| CaseError(format!("{name}/{file}: {problem}"));
        let read = |file| text(folder, file).map_err(|problem| at(file, problem));
        let spec =
            Spec::from_markdown(&read("spec.md")?, true).map_err(|error| at("spec.md", error.0))?;
        let Labels {
            half,
            defect: defects,
        } = Format::Toml
            .parse(read("labels.toml")?.as_bytes())
            .map_err(|error| at("labels.toml", error.0))?;
        let mut seeded = twin.clone();
        for (index, defect) in defects.iter().enumerate() {
            let refuse = |problem| at("labels.toml", format!("defect {}: {problem}", index + 1));
            defect.check(&spec, &defects[..index]).map_err(refuse)?;
            let unreadable = |problem| refuse(format!("app/{}: {problem}", defect.file));
            // Both get the same line ends, so that the two differ by the defects alone.
            for files in [&mut twin, &mut seeded] {
                let source = text(files, &defect.file).map_err(unreadable)?;
                files.insert(defect.file.clone(), source.into());
            }
            match defect.criterion {
                Some(_) => defect.seed(&mut seeded),
                None => defect.seed(&mut twin.clone()),
            }
            .map_err(refuse)?;
        }
        Ok(Self {
            name: name.to_owned(),
            half,
            spec,
            defects,
            twin,
            seeded,
        })
    }

    /// All that the evaluator is given besides the spec.
    pub fn files(&self, version: Version) -> &Files {
        match version {
            Version::Seeded => &self.seeded,
            Version::Twin => &self.twin,
        }
    }

    /// The defect for which `criterion` does not hold in `version`.
    pub fn defect(&self, version: Version, criterion: &str) -> Option<&Defect> {
        self.defects.iter().find(|defect| {
            version == Version::Seeded && defect.criterion.as_deref() == Some(criterion)
        })
    }

    /// The twin with only these defects. None if one of them fits only beside others.
    pub fn files_with(&self, defects: &[&Defect]) -> Option<Files> {
        let mut files = self.twin.clone();
        for defect in defects {
            defect.seed(&mut files).ok()?;
        }
        Some(files)
    }
}

impl Version {
    pub const BOTH: [Version; 2] = [Version::Seeded, Version::Twin];

    pub fn as_str(self) -> &'static str {
        match self {
            Version::Seeded => "seeded",
            Version::Twin => "twin",
        }
    }
}

impl FromStr for Half {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "tune" => Ok(Half::Tune),
            "held-out" => Ok(Half::HeldOut),
            _ => Err("it must be tune or held-out"),
        }
    }
}

impl Defect {
    fn check(&self, spec: &Spec, earlier: &[Defect]) -> Result<(), String> {
        if self.find == self.replace {
            return Err("`replace` must differ from `find`".to_owned());
        }
        let Some(id) = &self.criterion else {
            return Ok(());
        };
        let last = spec.criteria.len();
        if spec.criteria.iter().all(|criterion| criterion.id != *id) {
            return Err(format!(
                "there is no criterion {id}; those of spec.md are C1 to C{last}"
            ));
        }
        if earlier
            .iter()
            .any(|other| other.criterion == self.criterion)
        {
            return Err(format!(
                "{id} has a defect already, and a verdict could not tell which was caught"
            ));
        }
        Ok(())
    }

    fn seed(&self, files: &mut Files) -> Result<(), String> {
        let source = text(files, &self.file)?;
        let times = source.matches(&self.find).count();
        if times != 1 {
            return Err(format!(
                "`find` must occur once in app/{}, and occurs {times} times",
                self.file
            ));
        }
        let changed = source.replace(&self.find, &self.replace);
        files.insert(self.file.clone(), changed.into());
        Ok(())
    }
}

fn text(files: &Files, path: &str) -> Result<String, String> {
    let bytes = files.get(path).ok_or("the file is missing")?;
    let text = str::from_utf8(bytes).map_err(|error| format!("{error}; save the file as UTF-8"))?;
    Ok(as_typed(text))
}
