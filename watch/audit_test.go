package watch

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAuditDue(t *testing.T) {
	t.Parallel()
	required, onRequest := auditsMade{required: true}, auditsMade{onRequest: true}
	for name, tt := range map[string]struct {
		facts auditFacts
		want  auditReason
	}{
		"nothing has happened":          {auditFacts{}, noAudit},
		"one is under way":              {auditFacts{isUnderWay: true, periodIsOver: true, hasDoubt: true}, noAudit},
		"the period is over":            {auditFacts{periodIsOver: true, hasDoubt: true, isPaused: true}, auditForPeriod},
		"and this pass has made one":    {auditFacts{periodIsOver: true, pending: 6, made: required}, noAudit},
		"and one on request only":       {auditFacts{periodIsOver: true, made: onRequest}, auditForPeriod},
		"a mass deletion waits":         {auditFacts{massDeletionWaits: true}, auditForMassDeletion},
		"so a 404 asks for no second":   {auditFacts{massDeletionWaits: true, hasDoubt: true, made: required}, noAudit},
		"a few retries":                 {auditFacts{pending: 5}, noAudit},
		"many retries":                  {auditFacts{pending: 6}, auditForManyRetries},
		"as many in a large one":        {auditFacts{pending: 15, named: 15, known: 10_000}, noAudit},
		"a 404":                         {auditFacts{hasDoubt: true}, auditForDoubt},
		"a 404 after a required audit":  {auditFacts{hasDoubt: true, made: required}, auditForDoubt},
		"a 404 after one on request":    {auditFacts{hasDoubt: true, made: onRequest}, auditPutOff},
		"a 404 during the pause":        {auditFacts{hasDoubt: true, isPaused: true}, auditPutOff},
		"many events":                   {auditFacts{named: 16, known: 10_000}, auditForManyEvents},
		"many events during the pause":  {auditFacts{named: 6, isPaused: true}, auditPutOff},
		"a pause with nothing to audit": {auditFacts{isPaused: true}, noAudit},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tt.want, auditDue(tt.facts)) })
	}
}
