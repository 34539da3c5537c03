package ptaas

import "regexp"

// ImageFormat is how images appear in a finding's text.
type ImageFormat string

// The image formats.
const (
	// ImageFormatMarkdown, the default, gives image links that expire in ten minutes.
	ImageFormatMarkdown ImageFormat = "markdown"
	// ImageFormatToken gives tokens that name an attachment, and do not expire. See
	// [Finding.ReplaceImageTokens].
	ImageFormatToken ImageFormat = "token"
)

// imageToken matches <ServiceImageAttachment at_…> under any vendor's word.
var imageToken = regexp.MustCompile(`<[\w.-]*ImageAttachment\s+([\w-]+)\s*/?>`)

// ReplaceImageTokens returns text, one of f's fields as read with [ImageFormatToken],
// with each token replaced by what replace returns for its attachment. A token that
// names none of f's attachments is left as it is.
func (f *Finding) ReplaceImageTokens(text string, replace func(Attachment) string) string {
	return imageToken.ReplaceAllStringFunc(text, func(token string) string {
		if attachment, ok := findAttachment(f.Attachments, imageToken.FindStringSubmatch(token)[1]); ok {
			return replace(attachment)
		}
		return token
	})
}
