/* SPDX-License-Identifier: BSD-3-Clause */
/* EE contexts. Each is a QP of a type that the application cannot ask for. */
#include "verbs/args.h"
#include "verbs/objects.h"
#include "verbs/qp_rules.h"

struct dpv_eec *dpv_create_eec(struct dpv_rdd *rdd)
{
	const struct dpv_qp_init_attr attr = { .qp_type = QPT_EEC, .rdd = rdd };

	if (MISSING(rdd) || is_inherited(rdd->domain.device))
		return NULL;
	return (struct dpv_eec *)qp_create(rdd->domain.device, NULL, &attr);
}

int dpv_destroy_eec(struct dpv_eec *eec)
{
	return MISSING(eec) ? -EINVAL : dpv_destroy_qp(&eec->qp);
}

uint32_t dpv_eec_num(const struct dpv_eec *eec)
{
	return eec ? dpv_qp_num(&eec->qp) : 0;
}

const char *dpv_eec_error(const struct dpv_eec *eec)
{
	return eec ? dpv_qp_error(&eec->qp) : NULL;
}

int dpv_modify_eec(struct dpv_eec *eec, const struct dpv_qp_attr *attr, unsigned int mask)
{
	return MISSING(eec) || MISSING(attr) ? -EINVAL : dpv_modify_qp(&eec->qp, attr, mask);
}

int dpv_query_eec(struct dpv_eec *eec, struct dpv_qp_attr *attr)
{
	return MISSING(eec) || MISSING(attr) ? -EINVAL : dpv_query_qp(&eec->qp, attr);
}

int dpv_query_eec_endpoint(struct dpv_eec *eec, struct dpv_endpoint *endpoint)
{
	return MISSING(eec) || MISSING(endpoint) ? -EINVAL : dpv_query_endpoint(&eec->qp, endpoint);
}

int dpv_connect_eec(struct dpv_eec *eec, const struct dpv_endpoint *peer,
		    const struct dpv_qp_attr *attr, unsigned int mask)
{
	if (MISSING(eec) || MISSING(peer) || (mask && MISSING(attr)))
		return -EINVAL;
	return dpv_connect_qp(&eec->qp, peer, attr, mask);
}
