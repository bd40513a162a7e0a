//! The images that OpenAI's hosted tool generates. They are billed apart, at the prices of an image model.

use governor_core::input::{SideRequest, Usage};
use serde_json::Value;

use super::ApiUsage;

/// The model that the tool uses if the request names none.
const DEFAULT_MODEL: &str = "gpt-image-1";

/// The bill for the images among the `items` of a response. Its usage is empty if the response does not state it.
pub(crate) fn image_generation(response: &Value, items: &[Value]) -> Option<SideRequest> {
    items.iter().find(|item| item["type"] == "image_generation_call")?;
    let mut tools = response["tools"].as_array().into_iter().flatten();
    let tool = tools.find(|tool| tool["type"] == "image_generation");
    let model = tool.and_then(|tool| tool["model"].as_str()).unwrap_or(DEFAULT_MODEL);
    let mut usage = ApiUsage::read(&response["tool_usage"]["image_gen"]).map(Usage::from).unwrap_or_default();
    usage.image_output = usage.output;
    // The `#` tells reports that this is a part of the reply's request.
    let response_id = response["id"].as_str().map(|id| format!("{id}#images"));
    Some(SideRequest { response_id, ..SideRequest::new(model, usage) })
}
