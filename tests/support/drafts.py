"""An unsaved edit on the web page, for tests of the frame that are about no particular editor."""

_START = """async (name) => {
    const { noteDraft } = await import('./static/core/drafts.js');
    const editor = Object.assign(document.createElement('textarea'), { ariaLabel: 'Draft' });
    document.querySelector('main').append(editor);
    noteDraft('test', name);
}"""


def start_draft(page, name):
    """Adds a text area to the view and notes it as a draft, as an editor does."""
    page.evaluate(_START, name)
    return page.get_by_label("Draft", exact=True)
