// Package gcp holds what the Google Cloud drivers share: credentials, error
// classes, labels and request IDs.
package gcp

import (
	"context"
	"errors"
	"net/http"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/option"

	"github.com/sublet/sublet/shared/driver"
	"github.com/sublet/sublet/shared/transport"
)

// The variables that hold credentials.
const (
	TokenVariable       = "GOOGLE_OAUTH_ACCESS_TOKEN"
	CredentialsVariable = "GOOGLE_APPLICATION_CREDENTIALS"
)

const (
	scope        = "https://www.googleapis.com/auth/cloud-platform"
	tokenTimeout = 20 * time.Second
	// credentialsHint ends every Denied error.
	credentialsHint = "check " + TokenVariable + " or, if that is unset, the application default credentials (" + CredentialsVariable + ")"
)

// API describes one Google service.
type API struct {
	// EndpointVariable names the variable that overrides the service's address,
	// and Path is how its value must end, such as "/compute/v1/".
	EndpointVariable, Path string
	// CallsPerMinute is the limit that Sublet keeps to. Zero means none.
	CallsPerMinute int
}

// Variables lists what Connect reads.
func (a API) Variables() []driver.Variable {
	return []driver.Variable{
		{Name: TokenVariable, Secret: true, Doc: "An OAuth access token. Without it, application default credentials are used."},
		{Name: CredentialsVariable, Doc: "A credentials file, the first place where application default credentials are looked for."},
		{Name: a.EndpointVariable, Doc: "Overrides the API's address. It ends in `" + a.Path + "`."},
	}
}

// Client is an authenticated connection to one service.
type Client struct {
	HTTP   *http.Client
	Budget *transport.Budget
	// Endpoint is the value of the API's endpoint variable, or "".
	Endpoint string
}

// Connect finds credentials. It makes no call to the service.
func (a API) Connect(ctx context.Context, env driver.Env) (*Client, error) {
	source, err := findTokens(ctx, env)
	if err != nil {
		return nil, err
	}
	budget := &transport.Budget{Next: env.Transport, Calls: a.CallsPerMinute, Window: time.Minute}
	return &Client{
		HTTP:     &http.Client{Transport: &oauth2.Transport{Source: source, Base: budget}},
		Budget:   budget,
		Endpoint: env.Getenv(a.EndpointVariable),
	}, nil
}

// Options configure a generated client's NewService.
func (c *Client) Options() []option.ClientOption {
	return []option.ClientOption{option.WithHTTPClient(c.HTTP), option.WithEndpoint(c.Endpoint)}
}

func findTokens(ctx context.Context, env driver.Env) (oauth2.TokenSource, error) {
	if token := env.Getenv(TokenVariable); token != "" {
		return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}), nil
	}
	// The source refreshes under this context for as long as the session lasts.
	ctx = context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Transport: env.Transport, Timeout: tokenTimeout})
	source, err := google.DefaultTokenSource(ctx, scope)
	if err != nil {
		return nil, driver.Errorf(driver.Denied,
			"no Google credentials: set %s or %s, or run `gcloud auth application-default login`: %w", TokenVariable, CredentialsVariable, err)
	}
	return classifiedTokens{source}, nil
}

// classifiedTokens marks a failure to get a token as having had no effect,
// since the call that needed it was never sent.
type classifiedTokens struct{ oauth2.TokenSource }

func (c classifiedTokens) Token() (*oauth2.Token, error) {
	token, err := c.TokenSource.Token()
	if err == nil {
		return token, nil
	}
	class := driver.Blocked
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		switch driver.ClassOfStatus(refusal.Response.StatusCode) {
		case driver.Unknown, driver.Throttled: // neither says anything of the credentials
		default:
			class = driver.Denied
		}
	}
	return nil, driver.Errorf(class, "getting a Google access token: %w; %s", err, credentialsHint)
}
