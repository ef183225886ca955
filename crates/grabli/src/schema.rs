//! JSON Schemas, made from the types that the files are read into.

use clap::ValueEnum;
use grabli_report::Results;
use grabli_scenario::{Profile, Scenario};
use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{Schema, json_schema};
use serde_json::{Value, json};

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Document {
    /// grabli.yaml
    Profile,
    /// A file for `check --scenario`
    Scenario,
    /// What `check --json` writes
    Results,
}

impl Document {
    /// In draft 7, which every editor knows.
    pub(crate) fn schema(self) -> String {
        let generator = SchemaSettings::draft07().into_generator();
        let mut schema = match self {
            Self::Profile => generator.into_root_schema_for::<Profile>(),
            Self::Scenario => generator.into_root_schema_for::<Scenario>(),
            Self::Results => generator.into_root_schema_for::<Results>(),
        };
        match self {
            // A file of nothing but comments is a profile too.
            Self::Profile => _ = schema.insert("type".into(), json!(["object", "null"])),
            Self::Scenario => {
                allow_bare_verbs(&mut schema);
                allow_parameters(&mut schema);
            }
            Self::Results => {}
        }
        format!("{:#}\n", schema.as_value())
    }
}

/// `- recover` is short for `- recover: {}`.
fn allow_bare_verbs(schema: &mut Schema) {
    let root = schema.as_value().clone();
    let Some(Value::Array(steps)) = schema.pointer_mut("/definitions/Step/oneOf") else { return };
    let bare = steps.iter().filter_map(|step| {
        let (verb, keys) = step["properties"].as_object()?.iter().next()?;
        let keys = root.pointer(keys["$ref"].as_str()?.strip_prefix('#')?)?;
        (keys["type"] == "object" && keys["required"].is_null()).then_some(verb)
    });
    let bare = json!({ "type": "string", "enum": Vec::from_iter(bare) });
    steps.push(bare);
}

/// `$name` may stand for a choice, a flag or a number. Other values are strings anyway.
fn allow_parameters(schema: &mut Schema) {
    let widen = |schema: &mut Schema| {
        let is_scalar = |kind: &Value| kind == "boolean" || kind == "integer";
        let is_word = |it: &Value| {
            it["type"] == "string" && (it["enum"].is_array() || it["const"].is_string())
        };
        let properties = schema.get_mut("properties").and_then(Value::as_object_mut);
        let flags = properties.into_iter().flat_map(|it| it.values_mut());
        flags.filter(|it| is_scalar(&it["type"])).for_each(or_parameter);
        let definitions = schema.get_mut("definitions").and_then(Value::as_object_mut);
        let named = definitions.into_iter().flatten().filter(|(name, _)| *name != "Step");
        let has_words = |it: &Value| {
            is_word(it) || it["oneOf"].as_array().is_some_and(|all| all.iter().any(is_word))
        };
        named.map(|(_, it)| it).filter(|it| has_words(it)).for_each(or_parameter);
    };
    RecursiveTransform(widen).transform(schema);
}

fn or_parameter(schema: &mut Value) {
    let description = schema.as_object_mut().and_then(|it| it.remove("description"));
    let parameter = json_schema!({ "type": "string", "pattern": r"^\$[a-z][a-z_]*$" });
    *schema = json!({ "anyOf": [schema.take(), parameter] });
    if let Some(description) = description {
        schema["description"] = description;
    }
}
