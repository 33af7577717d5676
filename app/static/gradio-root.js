// Runs before Gradio does, so that its requests go to where this page came from. Behind a proxy, that may be under a
// path of which the server knows nothing.

{
  const pageRoot = new URL(".", location).href.replace(/\/$/, "");
  /** Gradio's JSON, with the addresses of its files under this page's. */
  window.withPageRoot = (json) => json.replace(/("url":\s*")[^"]*?(?=\/gradio_api\/file=)/g, (_, start) => start + pageRoot);
  window.gradio_config = { ...JSON.parse(withPageRoot(JSON.stringify(gradio_config))), root: pageRoot };
}
